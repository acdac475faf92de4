# about: Positions in a selection are those of the packed result, not of the source.
# expect: fix
# fix: masked
import pytensor
import pytensor.tensor as pt

x = pt.vector("x")
kept = x[pt.neq(x, 0)]  # blame
outputs = [kept[-1], kept[::-1], kept.cumsum(), pt.diff(kept), kept.sort(), pt.join(0, kept, x)]
f = pytensor.function([x], outputs, mode="JAX")
result = [*f([0.0, 4.0, 0.0, -2.0, 7.0, 0.0]), *f([1.0, 2.0, 3.0, 0.0, 5.0, 6.0])]
