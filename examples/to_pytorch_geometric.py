"""For graph neural networks: hand the learned graph to PyTorch Geometric, and train a layer on it.

pip install ".[torch]" && python examples/to_pytorch_geometric.py
"""

import torch
from torch_geometric.nn import GCNConv
from torch_geometric.utils import from_scipy_sparse_matrix

from streamgl import learn_graph
from streamgl.simulations import Scenario, geometric

readings = Scenario(geometric(50)).table(500)
edge_index, edge_weight = from_scipy_sparse_matrix(learn_graph(readings).adjacency)  # both directions

# Without self-loops, the layer has to predict each sensor from its neighbours alone.
torch.manual_seed(0)
x = torch.tensor(readings, dtype=torch.float32).unsqueeze(-1)  # samples x nodes x features
layer = GCNConv(1, 1, add_self_loops=False)
optimizer = torch.optim.Adam(layer.parameters(), lr=0.1)
for _ in range(100):
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(layer(x, edge_index, edge_weight.float()), x)
    loss.backward()
    optimizer.step()

print(f"variance explained: {1 - loss.item() / x.var().item():.2f}")
