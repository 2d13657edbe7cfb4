"""A histogram in Numba, through shared memory and atomics, against NumPy."""

import numpy
from numba import cuda, int32


@cuda.jit
def histogram(values, counts):
    own = cuda.shared.array(32, int32)
    thread = cuda.threadIdx.x
    own[thread] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(own, values[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(counts, thread, own[thread])


values = numpy.random.default_rng(0).integers(32, size=1000)
counts = cuda.to_device(numpy.zeros(32, numpy.int32))
histogram[4, 32](cuda.to_device(values), counts)
numpy.testing.assert_array_equal(counts.copy_to_host(), numpy.bincount(values))
