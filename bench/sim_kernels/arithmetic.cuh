// Kernels that mostly compute, or branch.
#pragma once

__global__ void black_scholes(float* out, const float* prices, const float* times) {
  constexpr float kRate = 0.02F;
  constexpr float kVolatility = 0.3F;
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const float price = 0.5F + prices[i];
  const float years = 0.25F + times[i];
  const float spread = kVolatility * sqrtf(years);
  const float d = (logf(price) + (kRate + kVolatility * kVolatility / 2) * years) / spread;
  out[i] = price * normcdff(d) - expf(-kRate * years) * normcdff(d - spread);
}

__global__ void n_body(float3* out, const float* in, int count) {
  __shared__ float4 tile[256];
  const auto* bodies = reinterpret_cast<const float4*>(in);
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 own = bodies[i];
  float3 pull{};
  for (int first = 0; first < count; first += 256) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (const float4 other : tile) {
      const float3 to{other.x - own.x, other.y - own.y, other.z - own.z};
      const float near = rsqrtf(to.x * to.x + to.y * to.y + to.z * to.z + 0.01F);
      const float force = other.w * near * near * near;
      pull = {pull.x + to.x * force, pull.y + to.y * force, pull.z + to.z * force};
    }
    __syncthreads();
  }
  out[i] = pull;
}

__global__ void mandelbrot(int* out, int n) {
  const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
  const double scale = 3.0 / n;
  double x = 0;
  double y = 0;
  int steps = 0;
  for (; steps < 256 && x * x + y * y < 4; ++steps) {
    const double next = x * x - y * y + (column * scale - 2);
    y = 2 * x * y + (row * scale - 1.5);
    x = next;
  }
  out[row * n + column] = steps;
}

__global__ void modular_power(unsigned* out, unsigned modulus) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned base = i % modulus;
  unsigned power = 1;
  for (unsigned exponent = i * 2654435761U; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) power = power * base % modulus;
    base = base * base % modulus;
  }
  out[i] = power + __popc(i) + __clz(static_cast<int>(power));
}

// Recursive, with its board in local memory.
inline __device__ __noinline__ int count_boards(int* columns, int row, int n, int fixed) {
  if (row == n) return 1;
  int boards = 0;
  for (int column = 0; column < n; ++column) {
    bool is_free = row >= 4 || column == fixed % n;
    for (int above = 0; is_free && above < row; ++above) {
      is_free = columns[above] != column && abs(columns[above] - column) != row - above;
    }
    if (!is_free) continue;
    columns[row] = column;
    boards += count_boards(columns, row + 1, n, fixed / n);
  }
  return boards;
}

__global__ void queens(int* out, int n) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  int columns[16];
  out[i] = count_boards(columns, 0, n, i);
}
