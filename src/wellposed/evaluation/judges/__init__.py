"""The judges of relations. They share no weights with the models that they judge."""
