# about: An integer input is used only as the size of a random draw.
# expect: clean
# compare: shapes
import pytensor
import pytensor.tensor as pt
from pytensor.tensor.random.utils import RandomStream

wanted = pt.lscalar("wanted")
stream = RandomStream(36)

draw = pytensor.function([wanted], stream.uniform(0.0, 1.0, size=(wanted, 2)), mode="JAX")

result = [draw(n) for n in (3, 3, 8)]
