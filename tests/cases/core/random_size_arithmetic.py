# about: The number of random draws is twice an integer input that is also a divisor.
# expect: fix
# compare: shapes
import pytensor
import pytensor.tensor as pt
from pytensor.tensor.random.utils import RandomStream

pairs = pt.lscalar("pairs")
stream = RandomStream(28)

noise = stream.normal(0.0, 1.0, size=(2 * pairs, 3))  # blame
draw = pytensor.function([pairs], noise / pairs, mode="JAX")

result = [draw(n) for n in (2, 2, 5)]
