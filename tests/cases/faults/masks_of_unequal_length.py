# about: Two selections of different lengths are added; padding would hide the mistake.
# expect: error
import pytensor
import pytensor.tensor as pt

x = pt.vector("x")
high = x[x > 0]  # blame
low = x[x < 0]  # blame
gap = (high + low).sum()  # blame
f = pytensor.function([x], gap, mode="JAX")
result = [f([1.0, 2.0, 3.0, -1.0, -2.0])]
