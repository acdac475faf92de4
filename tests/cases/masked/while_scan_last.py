# about: Iterate a cube root until it settles and keep only the last state.
# expect: fix
# fix: masked
import pytensor
import pytensor.tensor as pt
from pytensor.scan.utils import until

volume = pt.scalar("volume")


def refine(side, volume):
    better = (2 * side + volume / side**2) / 3
    return better, until(abs(better - side) < 1e-10)  # blame


sides, _ = pytensor.scan(refine, outputs_info=[volume], non_sequences=[volume], n_steps=80)  # blame
cube_root = pytensor.function([volume], sides[-1], mode="JAX")

result = [cube_root(value) for value in (1.0, 8.0, 0.2, 5000.0)]
