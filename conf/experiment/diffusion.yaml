# @package _global_
# Behal's generator of positions, a D3PM around a transformer, at a size for a CPU.
diffusion:
  model:
    _target_: chessdiff.model.PositionModel
    transition: absorbing  # or uniform
    steps: 72
    rated: true  # learn which positions go with a rating
    denoiser:
      _target_: chessdiff.model.Denoiser
      channels: 96
      layers: 4
      heads: 4
      hidden: 128
      token_counts: true  # tell each layer how many tokens of each kind there are
      square_biases: true  # attention learns a bias for each step from one square to another
  cross_entropy: 1.0  # the auxiliary loss's weight, beside the variational bound
  unrated_share: 0.15  # of the positions are shown without their rating

data:
  limit: 500000
  validation_limit: 4096
  batch_size: 64
optimizer:
  weight_decay: 0.01
trainer:
  max_epochs: 2
