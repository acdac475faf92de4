# about: Compute the entropy of the distinct codes in a vector.
# expect: fix
# fix: masked
import pytensor
import pytensor.tensor as pt

codes = pt.lvector("codes")

kinds, counts = pt.unique(codes, return_counts=True)  # blame
share = counts / codes.shape[0]
survey = pytensor.function([codes], [kinds, -(share * pt.log(share)).sum()], mode="JAX")

samples = ([3, 1, 3, 7, 1, 3], [2, 2, 2, 2, 2, 2], [5, -4, 0, 9])
result = [part for sample in samples for part in survey(sample)]
