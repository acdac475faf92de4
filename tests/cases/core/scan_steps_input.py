# about: The number of scan steps is an integer input; both the path and a gradient are wanted.
# expect: fix
import pytensor
import pytensor.tensor as pt

years = pt.iscalar("years")
stock = pt.vector("stock")
rate = pt.scalar("rate")


def grow(now, rate):
    return now + rate * now * (1 - now)


path, _ = pytensor.scan(grow, outputs_info=[stock], non_sequences=[rate], n_steps=years)  # blame
project = pytensor.function(
    [stock, rate, years], [path, pytensor.grad(path[-1].sum(), rate)], mode="JAX"
)

result = [
    *project([0.1, 0.4], 0.3, 6),
    *project([0.2, 0.3], 0.5, 1),
    *project([0.1, 0.5, 0.9], 0.2, 11),
]
