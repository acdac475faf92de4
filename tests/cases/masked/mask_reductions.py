# about: Each reduction needs its own neutral value, and a mean needs the true count.
# expect: fix
# fix: masked
import pytensor
import pytensor.tensor as pt

x = pt.vector("x")
kept = x[x < -1]  # blame
stats = [kept.max(), kept.prod(), kept.mean(), kept.std(), pt.logsumexp(kept), kept.argmax()]
f = pytensor.function([x], [*stats, kept.shape[0], (kept < -2).all()], mode="JAX")
result = [*f([3.0, -4.0, 0.0, -2.5, -9.0]), *f([-7.0, 1.0, 1.0, 1.0, 1.0])]
