PYTHON ?= python3
BIN := .venv/bin
# The folder that the benchmarks read: retrieval/, agent-runs/ and graphs/ (see docs/benchmarks.md).
DATA ?= data
BENCHMARKS ?= peers throughput scale interfaces retrieval indexed workers audit serving \
	evidence_pipeline evidence_swarm evidence_runs
TORCH_TESTS := tests/embedding/test_sentence_transformers.py
CREWAI_TESTS := tests/agents/test_crewai.py

.PHONY: demo test lint test-extras bench

demo: .venv/.product
	$(BIN)/tracefield demo

test: .venv/.development
	$(BIN)/pytest -k "not crewai" $(addprefix --ignore=,$(TORCH_TESTS) $(CREWAI_TESTS))
	@echo "The sentence-transformers and CrewAI extras were left out; make test-extras runs them."

lint: .venv/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two extras cannot share the main environment: one is large, and the other pins mcp.
test-extras: .venv-torch/.installed .venv-crewai/.installed
	.venv-torch/bin/pytest $(dir $(TORCH_TESTS))
	.venv-crewai/bin/pytest -k crewai $(CREWAI_TESTS) tests/agents/test_examples.py

bench: .venv-bench/.installed
	for name in $(BENCHMARKS); do .venv-bench/bin/python -m benchmarks.$$name --data $(DATA) || exit; done

%/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tracefield needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet 'pip>=25.1'

.venv/.product: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.development: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[mcp,langgraph,openai-agents,pydantic-ai]' --group dev
	@touch $@ .venv/.product

.venv-torch/.installed: pyproject.toml | .venv-torch/pyvenv.cfg
	.venv-torch/bin/pip install --quiet torch==2.13.0
	.venv-torch/bin/pip install --quiet --editable '.[sentence-transformers]' --group test
	@touch $@

.venv-crewai/.installed: pyproject.toml | .venv-crewai/pyvenv.cfg
	.venv-crewai/bin/pip install --quiet --editable '.[crewai]' --group test
	@touch $@

.venv-bench/.installed: pyproject.toml | .venv-bench/pyvenv.cfg
	.venv-bench/bin/pip install --quiet torch==2.13.0
	.venv-bench/bin/pip install --quiet --editable '.[mcp]' --group bench
	@touch $@
