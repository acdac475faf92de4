# about: A shared length changes after the first call; a baked-in constant would be stale.
# expect: fix
# fix: freeze
import pytensor
import pytensor.tensor as pt

count = pytensor.shared(3, name="count")
scale = pytensor.shared(2.0, name="scale")
x = pt.scalar("x")
grid = pt.arange(count) * x * scale  # blame
f = pytensor.function([x], grid, mode="JAX")
result = [f(1.0)]
count.set_value(5)
scale.set_value(-1.0)
result.append(f(1.0))
count.set_value(3)
result.append(f(2.0))
