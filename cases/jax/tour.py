"""Passes, and takes one route through each of many of JAX's functions."""

import jax
from jax import lax
import jax.numpy as jnp

number = jax.ShapeDtypeStruct((), "float32")
row = jax.ShapeDtypeStruct((3,), "float32")

def loss(x):
    return x * x

def step(carry, x):
    return carry + x, None

@jax.custom_vjp
def clipped(x):
    return x

def forward(x):
    return x, None

def backward(_, gradient):
    return (gradient,)

clipped.defvjp(forward, backward)

jax.eval_shape(loss, number)
jax.make_jaxpr(lambda xs: lax.scan(step, 0.0, xs))(row)
jax.tree.map(loss, [1.0])
jax.tree.reduce(lambda a, b: a + b, [1, 2])
jax.closure_convert(loss, 1.0)
_, pull_back = jax.vjp(clipped, 1.0)
pull_back(1.0)
jnp.vectorize(lambda x: x)(1.0)
