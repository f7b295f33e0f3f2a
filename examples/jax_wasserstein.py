"""Move a cloud of points onto a ring by the sliced Wasserstein distance: a sort under jit, vmap and grad."""

import jax
import jax.numpy as jnp
import tensorsort.jax as tsj


def distance(points: jax.Array, target: jax.Array, directions: jax.Array) -> jax.Array:
    def along(direction: jax.Array) -> jax.Array:
        return jnp.square(tsj.sort(points @ direction) - tsj.sort(target @ direction)).mean()

    return jax.vmap(along)(directions).mean()


def circle(count: int) -> jax.Array:
    angles = jnp.linspace(0, 2 * jnp.pi, count, endpoint=False)
    return jnp.stack([jnp.cos(angles), jnp.sin(angles)], -1)


def main() -> None:
    points, target, directions = jax.random.normal(jax.random.key(0), (4096, 2)), 3 * circle(4096), circle(63)
    gradient = jax.jit(jax.grad(distance))
    for _ in range(50):
        points -= len(points) * gradient(points, target, directions)
    print(f"mean radius: {jnp.linalg.norm(points, axis=-1).mean():.1f}, on a ring of 3")


if __name__ == "__main__":
    main()
