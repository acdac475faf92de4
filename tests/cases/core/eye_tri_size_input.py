# about: One integer input sizes an identity and a triangle and also enters the arithmetic.
# expect: fix
import pytensor
import pytensor.tensor as pt

order, decay = pt.lscalar("order"), pt.scalar("decay")

own = pt.eye(order)  # blame
past = pt.tri(order, k=-1)  # blame
build = pytensor.function([order, decay], own + decay * past / order, mode="JAX")

result = [build(3, 0.5), build(3, -2.0), build(5, 0.5), build(1, 0.1)]
