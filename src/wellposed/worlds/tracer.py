"""A Mitsuba path tracer whose paths end at the scenery: the floor and any walls.

Most of a picture is scenery, and the light that objects throw back onto it is faint but very noisy.
Leaving it out makes a picture several times cheaper at the same grain.
"""

from typing import Any

import drjit as dr
import mitsuba as mi

BOUNCES = 4
BRIGHTEST = 3.0  # a sample's cap, which antialiases highlights


def register_floor_tracer() -> None:
    """Call once, after a vectorised variant is set: Mitsuba's classes exist only then."""

    class FloorTracer(mi.SamplingIntegrator):
        def sample(self, scene: Any, sampler: Any, ray: Any, medium: Any = None, active: Any = True) -> Any:
            """The light along each ray, and whether the ray met an object."""

            def bounce(
                alive: Any, sampler: Any, ray: Any, depth: Any, carried: Any, light: Any, glossy: Any
            ) -> tuple[Any, ...]:
                hit = scene.ray_intersect(ray, mi.RayFlags.Default, True)
                # Matte surfaces sample the sky directly, so only reflections in metal may add it by escaping.
                light = light + carried * scene.environment().eval(hit, glossy & ~hit.is_valid())
                material = hit.bsdf()
                context = mi.BSDFContext()
                glossy = ~mi.has_flag(material.flags(), mi.BSDFFlags.DiffuseReflection)
                # Only the scenery's material has two sides.
                on_object = hit.is_valid() & ~mi.has_flag(material.flags(), mi.BSDFFlags.BackSide)
                matte = hit.is_valid() & ~glossy
                lamp, radiance = scene.sample_emitter_direction(hit, sampler.next_2d(), True, matte)
                light += carried * radiance * material.eval(context, hit, hit.to_local(lamp.d), matte)
                alive = on_object & (depth + 1 < BOUNCES)
                onward, weight = material.sample(context, hit, 0.5, sampler.next_2d(), alive)
                ray = hit.spawn_ray(hit.to_world(onward.wo))
                depth = depth + dr.select(on_object, 1, 0)
                return alive & (onward.pdf > 0), sampler, ray, depth, carried * weight, light, glossy

            start = (
                mi.Bool(active),  # alive
                sampler,
                mi.Ray3f(ray),
                mi.UInt32(0),  # depth: the objects met so far
                mi.Color3f(1),  # carried: the share of light that the path still passes on
                mi.Color3f(0),  # light
                mi.Bool(True),  # glossy: whether the last bounce was a reflection
            )
            *_, depth, _, light, _ = dr.while_loop(start, lambda alive, *_: alive, bounce)
            light = dr.select(light < BRIGHTEST, light, dr.select(dr.isnan(light), 0, BRIGHTEST))
            return light, depth > 0

    mi.register_integrator("floor_tracer", FloorTracer)
