# about: A scan that stops early has a bound, but a length known only at run time.
# expect: fix
# fix: masked
import pytensor
import pytensor.tensor as pt
from pytensor.scan.utils import until

target = pt.scalar("target")


def newton(guess, target):
    better = (guess + target / guess) / 2
    return better, until(abs(better - guess) < 1e-9)  # blame


steps, _ = pytensor.scan(newton, outputs_info=[target], non_sequences=[target], n_steps=60)  # blame
f = pytensor.function([target], [steps, steps[-1], steps.shape[0]], mode="JAX")
result = [*f(2.0), *f(1e6), *f(1.0)]
