# @package _global_
# diffusion_full, without the two aids that the paper's network lacks. It needs a GPU.
#
# Like the paper's, it has 30.8 million parameters, 16 heads and a SwiGLU layer of 1,536, and trains on 500,000
# positions for 10 epochs in batches of 256. It differs from the paper's DDiT-Llama (dit.py in cloneofsimo/d3pm) so:
# - A learnt vector marks each place, not rotary embeddings. The step is 8 cosines, not 256 sines and cosines.
# - Queries and keys are not layer-normalised, and a block's layer norms have only the step's scale and shift.
# - The step's shift, scale and gate start at zero, and one plus the gate multiplies the branch.
# - The logits get a learnt prior for each place, not a gated copy of the noisy token.
# - Positions are turned to White with constant clocks, and every token has 13 values.
# - The paper states no weight for the log-loss, no decay of the learning rate, and not which weights it keeps.
defaults:
  - diffusion_full

diffusion:
  model:
    denoiser: {token_counts: false, square_biases: false}
