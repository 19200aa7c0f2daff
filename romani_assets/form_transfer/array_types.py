"""The array types of the transducer and the gap-filling model."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Integers = NDArray[np.int64]
type Booleans = NDArray[np.bool_]
type Features = dict[str, Integers]
