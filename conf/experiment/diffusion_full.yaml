# @package _global_
# The generator at its paper's size: 30.8 million parameters and 1,000 uniform steps. It needs a GPU.
defaults:
  - diffusion
  - override /optimizer: adamw

diffusion:
  model:
    transition: uniform
    steps: 1000
    rated: false
    denoiser: {channels: 512, layers: 6, heads: 16, hidden: 1536}

data:
  batch_size: 256
optimizer:
  lr: 2e-4
trainer:
  max_epochs: 10
