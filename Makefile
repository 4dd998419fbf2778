PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test gpu install

demo: install
	$(BIN)/evolve run two_bands --time 15s

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# On a machine with a GPU: make gpu CIFAR=path/to/cifar10.tar.xz
gpu: install
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch sees no GPU'"
	$(BIN)/pytest -k cuda
	$(BIN)/python benchmarks/throughput.py --device cuda
	$(BIN)/python benchmarks/cnn_throughput.py --device cuda
	$(BIN)/evolve run two_bands --time 30s --gpus 0
	$(BIN)/evolve run graphs --set data.synthetic=bonds --time 30s --gpus 0
	$(if $(CIFAR),$(BIN)/evolve run cifar10_pbt --set data.train=$(CIFAR) --time 3m --gpus 0)

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
