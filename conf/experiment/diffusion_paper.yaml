# @package _global_
# diffusion_full, without the two aids that the paper's network lacks. It needs a GPU.
defaults:
  - diffusion_full

diffusion:
  model:
    denoiser: {token_counts: false, square_biases: false}
