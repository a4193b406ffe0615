import pytest
import torch
from jumar import device

device.register()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
