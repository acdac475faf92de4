# about: The user's own check that two lengths agree fails on the second call.
# expect: error
import pytensor
import pytensor.tensor as pt
from pytensor.raise_op import Assert

cost, weight = pt.vector("cost"), pt.vector("weight")

same = pt.eq(cost.shape[0], weight.shape[0])
checked = Assert("one weight for each cost")(cost, same)  # blame
ratio = pytensor.function([cost, weight], checked.sum() / weight.sum(), mode="JAX")

result = [ratio([1.0, 2.0], [1.0, 3.0]), ratio([1.0, 2.0, 4.0], [1.0, 3.0])]
