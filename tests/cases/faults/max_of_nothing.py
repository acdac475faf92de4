# about: The maximum of an empty selection is an error, not minus infinity.
# expect: error
import pytensor
import pytensor.tensor as pt

x = pt.vector("x")
kept = x[x > 100]  # blame
top = kept.max()  # blame
f = pytensor.function([x], top, mode="JAX")
result = [f([1.0, 2.0])]
