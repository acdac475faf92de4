import os

import shapelens

# The tests compile thousands of tiny programs, each of which runs once or twice.
_QUICK = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {_QUICK}".strip()

# No test may depend on how busy the machine is.
shapelens.limits.check_seconds = 3600
