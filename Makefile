# Every target sets itself up inside the checkout. It needs Python 3.11+ and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WORK ?= .work
UV := .work/uv/bin/uv
GROUPS := --group test --group lint --group bench

export UV_CACHE_DIR ?= $(CURDIR)/.work/uv-cache
export UV_LINK_MODE ?= hardlink
# Without bytecode, each of the many processes that tests start would compile Airflow again.
unexport PYTHONDONTWRITEBYTECODE

# What the user typed reaches the demo as it is: make must not expand a `$` in it.
override QUESTION := $(value QUESTION)
override QUESTIONS := $(value QUESTIONS)
export QUESTION QUESTIONS LIVE

.PHONY: demo test lint test-oldest test-airflow-versions test-cluster test-install test-live bench lock

demo: $(VENV)/ready
	@$(BIN)/python -m demo.main

# Tests that share a server are grouped into one process.
test: lint
	$(BIN)/pytest -q -n 3 --dist loadgroup

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/ready
	@$(BIN)/python -m benchmarks.main $(ONLY)

# ONLY=airflow, prefect, crowd or 3.3 picks a part; SEED=2 deals other faults.
test-cluster:
ifneq ($(ONLY),3.3)
	@$(MAKE) -s VENV=.venv-cluster GROUPS='--group test --group cluster' .venv-cluster/ready
	.venv-cluster/bin/pytest -v --durations=5 tests/cluster -k '$(ONLY)' --seed $(or $(SEED),1)
endif
ifeq ($(filter-out 3.3,$(ONLY)),)
	@$(MAKE) -s $(WORK)/celery-3.3.1/ready
	$(WORK)/celery-3.3.1/bin/python -m pytest -v tests/cluster/test_airflow.py -k campaign --seed $(or $(SEED),1)
endif

# ONLY='2.11 3.3' picks versions. Those in WITH_SCHEDULER also run the tests that need a real scheduler.
AIRFLOWS := $(basename $(notdir $(sort $(wildcard harness/airflow_versions/*.txt))))
WITH_SCHEDULER := 2.11.% 3.3.%
PICKED = $(or $(filter $(or $(addsuffix %,$(ONLY)),%),$(AIRFLOWS)),$(error ONLY takes any of $(AIRFLOWS)))

test-airflow-versions:
	@$(MAKE) --no-print-directory --keep-going $(addprefix test-airflow-,$(PICKED))

$(addprefix test-airflow-,$(AIRFLOWS)): test-airflow-%: $(WORK)/airflow-%/ready
	$(WORK)/airflow-$*/bin/python -m pytest -q -n 2 --dist loadgroup tests/airflow \
		$(if $(filter $(WITH_SCHEDULER),$*),,--ignore tests/airflow/test_cluster.py)

$(WORK)/airflow-%/ready: harness/airflow_versions/%.txt pyproject.toml | $(UV)
	$(call install-airflow)

$(WORK)/celery-%/ready: harness/airflow_versions/%.txt pyproject.toml | $(UV)
	$(call install-airflow,apache-airflow-providers-celery apache-airflow-providers-postgres)

# An old Airflow does not start with today's libraries, so it gets those of the date in its file.
# The libraries in UNDATED are newer than that, and no Airflow fixes their versions.
UNDATED := brime pyromark sseclient-py
define install-airflow
	@echo "Installing Airflow $* into $(@D)"
	@$(PYTHON) -m venv --clear --without-pip $(@D)
	@$(UV) pip install -q -p $(@D) -r $< -e . --group test $1 \
		--exclude-newer $$(sed -n '2s/# //p' $<) $(UNDATED:%=--exclude-newer-package %=false)
	@touch $@
endef

# The core comes first and alone, as the orchestrators would pull its libraries above their floors.
# Prefect 3.4.0 gets the libraries of its day: with today's, its own server does not start.
test-oldest: | $(UV)
	$(call on-oldest,core,-r pyproject.toml --resolution lowest-direct,tests/common)
	$(call on-oldest,prefect,prefect==3.4.0 --exclude-newer 2025-05-31,tests/prefect)

# The second install keeps what the first one chose, wherever our ranges allow.
define on-oldest
	$(PYTHON) -m venv --clear --without-pip .work/oldest-$1
	$(UV) pip install -q -p .work/oldest-$1 $2
	$(UV) pip install -q -p .work/oldest-$1 -e . --group test
	.work/oldest-$1/bin/python -m pytest -q $3
endef

test-install: $(VENV)/ready
	$(BIN)/pytest -q tests/install

# Spends real credits: tests/live says how many.
test-live: $(VENV)/ready
	BRIME_PIPELINES_SPEND_CREDITS=1 $(BIN)/pytest -v -rA tests/live

lock: $(UV)
	$(UV) pip compile -q pyproject.toml --all-extras $(GROUPS) --group cluster \
		--universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

$(VENV)/ready: pyproject.toml constraints.txt | $(UV)
	@echo "Installing into $(VENV) (the first time takes a minute or two)"
	@$(PYTHON) -m venv --without-pip $(VENV)
	@$(UV) pip install -q -p $(VENV) --compile-bytecode -c constraints.txt -e '.[airflow,prefect]' $(GROUPS)
	@touch $@

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: set PYTHON=")'
	@$(PYTHON) -m venv .work/uv
	@.work/uv/bin/python -m pip install -qq uv==0.14.0
