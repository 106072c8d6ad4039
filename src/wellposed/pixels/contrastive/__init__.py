"""The paper's own recipe: residual towers, trained by contrastive divergence."""
