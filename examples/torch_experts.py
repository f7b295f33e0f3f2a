"""Train a mixture of experts, whose `topk` goes to tensorsort without an edit."""

import tensorsort.torch
import torch
from torch import Tensor, nn


class Experts(nn.Module):
    def __init__(self, width: int = 16, experts: int = 8) -> None:
        super().__init__()
        self.router = nn.Linear(width, experts)
        self.experts = nn.Parameter(torch.randn(experts, width) / width)

    def forward(self, tokens: Tensor) -> Tensor:
        scores, chosen = self.router(tokens).topk(2)
        return (scores.softmax(-1) * (self.experts[chosen] * tokens[:, None]).sum(-1)).sum(-1)


def train(device: str) -> float:
    torch.manual_seed(0)
    model, tokens = Experts().to(device), torch.randn(4096, 16, device=device)
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(100):
        loss = (model(tokens) - tokens[:, 0].abs()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(f"loss with PyTorch's topk: {train(device):.3f}")
    with tensorsort.torch.route():
        print(f"loss with tensorsort's:   {train(device):.3f}")


if __name__ == "__main__":
    main()
