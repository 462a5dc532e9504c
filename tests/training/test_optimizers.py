import pytest
import torch

from chessdiff.training.optimizers import Muon, inverse_sqrt, linear_decay


def test_muon_evens_out_a_matrixs_step_and_leaves_vectors_to_adam():
    torch.manual_seed(0)
    matrix, vector = torch.zeros(64, 32, requires_grad=True), torch.zeros(3, requires_grad=True)
    matrix.grad, vector.grad = torch.randn(64, 32) * torch.logspace(0, -1.3, 32), torch.tensor([5.0, -0.1, 2])
    Muon([matrix, vector], lr=0.1).step()
    singular = torch.linalg.svdvals(matrix.detach())
    assert singular.max() / singular.min() < 2
    assert vector.tolist() == pytest.approx([-0.1, 0.1, -0.1])


def test_schedules():
    assert [linear_decay(step, 100, warmup=0.2) for step in (9, 19, 60, 100)] == [0.5, 1, 0.5, 0]
    assert [inverse_sqrt(step, 0) for step in (999, 3999, 15999)] == [0.25, 1, 0.5]


def test_muon_decays_matrices_and_not_vectors():
    matrix, vector = torch.ones(32, 32, requires_grad=True), torch.ones(3, requires_grad=True)
    matrix.grad, vector.grad = torch.zeros(32, 32), torch.zeros(3)
    Muon([matrix, vector], lr=0.1, weight_decay=0.5).step()
    assert matrix.unique().tolist() == pytest.approx([0.95])
    assert vector.tolist() == [1, 1, 1]
