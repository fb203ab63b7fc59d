"""The array that every framework copies."""

from typing import Any

import numpy as np
from harness.job import MIB


def random_array(mebibytes: int = 588) -> Any:
    """The same in every process. The default is 1024 ImageNet images as floats."""
    return np.random.SFC64(0).random_raw(mebibytes * MIB // 8).view(np.int32)
