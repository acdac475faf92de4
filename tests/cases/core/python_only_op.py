# about: An Op that exists only as Python code has no shape fix.
# expect: explain
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.op import Op


class Median(Op):
    itypes = [pt.dvector]
    otypes = [pt.dscalar]

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(np.median(inputs[0]))


x = pt.dvector("x")
middle = Median()(x)  # blame
f = pytensor.function([x], x - middle, mode="JAX")
result = [f([1.0, 9.0, 4.0])]
