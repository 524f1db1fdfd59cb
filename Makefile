# A thin layer over CMake. `make help` lists the targets.
BUILD ?= build
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
SETUP ?= scripts/setup
PYTHON_BIN ?= .venv/bin
FUZZ_SECONDS ?= 600
MODELS ?= $(BUILD)/models

build_targets = cmake --build $(BUILD) --parallel $(shell nproc) --target
python = REAGENT=$(BUILD)/reagent $(PYTHON_BIN)/python
generator = $(if $(wildcard $(BUILD)/CMakeCache.txt),,$(if $(shell command -v ninja),-G Ninja))

MAKEFLAGS += --no-print-directory
.PHONY: all configure demo test sanitize lint format abi generated oracle bench fuzz install \
  large-programs gpu gpu-test gpu-bench package clean help

all: configure ## build the command and the libraries
	@$(build_targets) reagent_core

configure:
	@$(SETUP) build
	@$(MAKE) cmake

.PHONY: cmake
cmake:
	@cmake -S . -B $(BUILD) $(generator) $(CMAKE_FLAGS) --log-level=WARNING >/dev/null

demo: all ## fit a model to data, from C
	@$(build_targets) example_demo
	@$(BUILD)/examples/demo

.PHONY: examples models example-packages bench-examples bench-import
example-packages:
	@$(SETUP) build import examples
	@$(MAKE) cmake

worked_examples = ocean radio particles arm aquifer plankton
examples: example-packages ## run the examples; their pictures go to build/examples
	@$(build_targets) $(addprefix example_,$(worked_examples))
	@cd $(BUILD)/examples && for name in $(worked_examples); do echo "== $$name"; ./$$name || exit; done

models: example-packages ## download GPT-2, ResNet-18 and SmolLM2 into MODELS (860 MB), and check them
	@scripts/download-models $(MODELS)
	@$(build_targets) example_test_tokenizer example_gpt2 example_resnet example_test_chat
	$(BUILD)/examples/test_tokenizer gpt2 $(MODELS)/gpt2/merges.txt
	$(BUILD)/examples/test_tokenizer smollm $(MODELS)/smollm2/merges.txt
	$(BUILD)/examples/gpt2 $(MODELS)/gpt2
	$(BUILD)/examples/resnet $(MODELS)/resnet18
	$(BUILD)/examples/test_chat $(MODELS)/smollm2

.PHONY: chat bench-chat routes
chat: example-packages ## download SmolLM2 into MODELS (270 MB), and talk to it
	@scripts/download-models $(MODELS) smollm2
	@$(build_targets) example_chat
	@$(BUILD)/examples/chat $(MODELS)/smollm2

bench-chat: example-packages ## race the chat against llama.cpp; ARGS go to bench/chat.py
	@$(SETUP) llama
	@scripts/download-models $(MODELS) smollm2
	@$(build_targets) example_test_chat
	.venv-llama/bin/python bench/chat.py $(BUILD)/examples/test_chat $(MODELS)/smollm2 $(ARGS)

stage = $(abspath $(BUILD))/stage
routes: all ## run the guide's JAX and PyTorch routes, on models from Hugging Face (350 MB)
	@$(SETUP) torch
	@$(build_targets) reagent_installable
	@cmake --install $(BUILD) --prefix $(stage) >/dev/null
	@.venv-torch/bin/python -c 'import flatbuffers, torch_mlir'
	PATH="$(CURDIR)/.venv-torch/bin:$(stage)/bin:$$PATH" JAX_PLATFORMS=cpu \
	  PKG_CONFIG_PATH=$$(dirname $$(find $(stage) -name reagent.pc)) \
	  LD_LIBRARY_PATH=$$(dirname $$(find $(stage) -name libreagent.so)) \
	  python3 tests/ship/snippets.py docs/models.md docs/pretrained.md

test: configure ## run the tests
	@$(SETUP) pjrt || echo "XLA's CPU plugin could not be installed, so its tests skip"
	@$(build_targets) all
	@scripts/test $(BUILD) $(CTEST_FLAGS)

sanitize: ## run the tests under ASan and UBSan
	@$(MAKE) test BUILD=$(BUILD)-asan CTEST_FLAGS='-E ship_installed' \
	  CMAKE_FLAGS='$(CMAKE_FLAGS) -DREAGENT_SANITIZE=address,undefined'

# XLA's plugin is not instrumented, so the back ends are named. A forked child would report its
# parent's threads as leaks.
.PHONY: sanitize-threads
sanitize-threads: ## run the tests of threads and fork under ThreadSanitizer
	@$(MAKE) configure BUILD=$(BUILD)-tsan CMAKE_FLAGS='$(CMAKE_FLAGS) -DREAGENT_SANITIZE=thread'
	@cmake --build $(BUILD)-tsan --parallel $(shell nproc) --target trace_robustness runtime_pool
	@for backend in interp cpu; do REAGENT_BACKEND=$$backend \
	  TSAN_OPTIONS=die_after_fork=0:report_thread_leaks=0 \
	  scripts/test $(BUILD)-tsan -R '^(trace_robustness|runtime_pool)$$' || exit; done

lint: configure ## run the linters
	@$(SETUP) lint python
	@PYTHON_BIN=$(PYTHON_BIN) scripts/lint $(BUILD)

format: ## format the sources
	@$(SETUP) lint python
	git ls-files '*.c' '*.h' '*.cpp' '*.hpp' | xargs "$$(scripts/clang-tool format)" -i
	$(PYTHON_BIN)/ruff format --quiet

$(BUILD)/reagent.abi: all
	@$(SETUP) ship
	@abidw --headers-dir include/reagent --drop-private-types --exported-interfaces-only \
	  --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs \
	  --no-parameter-names --short-locs --type-id-style hash --out-file $@ $(BUILD)/libreagent.so

abi: $(BUILD)/reagent.abi ## compare the library's interface with the committed one
	@abidiff tests/ship/reagent.abi $< || \
	  { echo "hint: after adding to the interface, run 'make generated'"; false; }

generated: $(BUILD)/reagent.abi ## rewrite that interface, and docs/reference.md
	cp $< tests/ship/reagent.abi
	python3 -B scripts/generate_reference.py >docs/reference.md

oracle: all ## compare run, opt and grad with JAX; JAX=oldest or newest; ARGS go to tests/oracle/oracle.py
	@$(SETUP) jax$(JAX:%=-%)
	for mode in run opt grad; do \
	  $(if $(JAX),.venv-$(JAX)/bin/python,$(python)) tests/oracle/oracle.py $$mode $(ARGS) || exit; done
	$(if $(ARGS)$(JAX),,$(python) tests/oracle/library_gradients.py)

large-programs: all ## compare cpu with interp at real sizes; ARGS go to tests/oracle/large_programs.py
	@$(SETUP) jax
	$(python) tests/oracle/large_programs.py --out $(BUILD)/failures $(ARGS)

bench: all ## race against XLA; ARGS go to bench/race.py
	@$(SETUP) jax
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(python) bench/race.py $(ARGS)

bench-examples: example-packages ## race the examples against jax.jit; ARGS go to bench/examples.py
	@$(SETUP) jax
	@scripts/download-models $(MODELS) gpt2
	@$(build_targets) example_ocean example_radio example_arm example_gpt2
	$(python) bench/examples.py --programs $(BUILD)/examples --models $(MODELS) $(ARGS)

bench-import: all ## race imported loops against GCC; ARGS go to bench/import/race.py
	@$(SETUP) import jax
	$(python) bench/import/race.py $(ARGS)

.PHONY: bench-ragged
bench-ragged: configure ## race the ADL tasks against C loops and Awkward Array; ARGS go to its script
	@$(SETUP) awkward
	@$(build_targets) bench_adl
	.venv-awkward/bin/python bench/adl/with_awkward.py --program $(BUILD)/bench/adl $(ARGS)

.PHONY: bench-mpi
bench-mpi: ## time exchanges, and the ocean model on 1 and 2 ranks
	@$(SETUP) build cluster
	@$(MAKE) cmake
	@$(build_targets) reagent_mpi mpi_bench_exchange mpi_bench_ocean
	mpirun -n 2 $(BUILD)/bench/mpi/exchange
	for ranks in 1 2; do mpirun -n $$ranks $(BUILD)/bench/mpi/ocean || exit; done

# A GPU machine may reach no network, so these install no system package.
gpu-test gpu-bench: export STARTED := $(shell date +%s)
gpu: cmake
	@$(build_targets) reagent $(if $(STAND_IN),cuda_stand_in)

gpu-test: gpu ## test the cuda and pjrt back ends on an NVIDIA GPU
	@$(build_targets) example_demo cuda_generated cuda_own_code cuda_routines \
	  $(addprefix user_,$(notdir $(basename $(wildcard tests/ship/users/*.c))))
	@grep -q '^CMOCKA:.*NOTFOUND' $(BUILD)/CMakeCache.txt || \
	  $(build_targets) $(addprefix pjrt_,programs values scans devices exports)
	@scripts/on-gpu test $(BUILD)

gpu-bench: gpu ## race both against JAX on an NVIDIA GPU; ARGS go to bench/race.py
	@$(build_targets) bench_warm_call
	@$(if $(STAND_IN),$(SETUP) jax,scripts/with-cuda true)
	@scripts/on-gpu bench $(BUILD) $(ARGS)

fuzz: ## fuzz each parser for FUZZ_SECONDS
	@$(SETUP) fuzz
	@$(MAKE) configure BUILD=$(BUILD)-fuzz \
	  CMAKE_FLAGS='-DCMAKE_C_COMPILER=clang -DREAGENT_FUZZ_SECONDS=$(FUZZ_SECONDS)'
	@cmake --build $(BUILD)-fuzz --target fuzz

install: configure ## install under PREFIX
	@$(build_targets) reagent_installable
	cmake --install $(BUILD) --prefix $(PREFIX)
	@if [ -z "$$DESTDIR" ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

package: configure ## build a .deb
	@$(build_targets) reagent_installable
	@cd $(BUILD) && cpack -G DEB

clean: ## remove the builds
	rm -rf $(BUILD) $(BUILD)-asan $(BUILD)-tsan $(BUILD)-fuzz

help: ## list the targets
	@awk -F ':.*## ' 'NF == 2 && /^[a-z]/ { printf "make %-16s%s\n", $$1, $$2 }' Makefile
