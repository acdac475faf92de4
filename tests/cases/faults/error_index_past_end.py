# about: Group labels counted from one index a vector counted from zero.
# expect: error
import pytensor
import pytensor.tensor as pt

effects, group = pt.vector("effects"), pt.lvector("group")

fitted = effects[group]  # blame
lookup = pytensor.function([effects, group], 2 * fitted, mode="JAX")

result = [lookup([0.1, 0.2, 0.3], labels) for labels in ([0, 2, 1], [1, 3, 2])]
