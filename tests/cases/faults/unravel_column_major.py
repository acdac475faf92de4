# about: Turn flat positions into row and column numbers in Fortran order.
# expect: fix
import pytensor
import pytensor.tensor as pt

cells = pt.lvector("cells")

row, column = pt.unravel_index(cells, (3, 5), order="F")  # blame
place = pytensor.function([cells], [row, column], mode="JAX")

result = [*place([0, 1, 7]), *place([14, 4, 9, 2])]
