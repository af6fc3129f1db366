# make           builds bin/pith, and bin/pith-cuda where CUDA headers are found
# make run       builds, and opens the workbench on the tour; ARGS adds flags
# make test      runs the tests
# make lint      checks the Go and the Python; needs golangci-lint, ruff and mypy
# make install   copies the programs to PREFIX/bin
# make dist      builds pith for other systems, as archives in dist; TARGETS chooses among them
# make bench     times Pith beside PyTorch; ARGS adds flags

PREFIX ?= $(HOME)/.local
PYTHON ?= python3
TARGETS ?= darwin-arm64 darwin-amd64 windows-amd64 linux-amd64 linux-arm64
# CUDA_RUN is a command to run the CUDA tests under, such as an emulator's.
CUDA_RUN ?=

.DEFAULT_GOAL := all
.PHONY: all page pith pith-cuda run test test-cuda test-arm64 test-wide lint install dist bench clean

include kernels/cuda/cuda.mk

# pith and pith-cuda work together only if they were built from the same source.
SOURCE_SUM = $(shell find backend internal kernels go.mod -type f \( -name '*.go' -o -name '*.s' -o -name '*.cu*' -o -name go.mod \) \
	! -name '*_test.go' | LC_ALL=C sort | xargs cat | cksum | cut -d' ' -f1)
BUILD = go build -ldflags '-s -w -X pith/backend/internal/link.Build=$(SOURCE_SUM)'
WASM = GOOS=js GOARCH=wasm
ARM64 = GOOS=linux GOARCH=arm64
# Emulation is slow, so by default only enough tests run under it to reach every NEON kernel. A dot runs them all.
ARM64_TESTS ?= NEON|LastDigits|PlaceInAVector|HalvesConvertExactly
PAGE_PACKAGES = ./app/... ./wasm/...
# Whatever differs on Windows is in these.
SYSTEM_PACKAGES = ./backend/internal/system ./kernels/host
LIST_MODULES = -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}'
CUDA_PACKAGES = ./kernels/cuda ./backend/cmd/pith-cuda

all: pith pith-cuda

page:
	$(WASM) go build -ldflags '-s -w' -o static/built/app.wasm ./wasm
	install -m 644 "$$(go env GOROOT)/lib/wasm/wasm_exec.js" static/built/

pith: page
	$(BUILD) -o bin/pith ./backend/cmd/pith

pith-cuda:
ifeq ($(CUDA_ENV),)
	@rm -f bin/pith-cuda
	@echo "No CUDA headers were found, so Pith will run on the CPU only. For a GPU, see docs/cuda.md."
else
	$(CUDA_ENV) $(BUILD) -tags pith_cuda -o bin/pith-cuda ./backend/cmd/pith-cuda
endif

run: all
	@mkdir -p workspace
	bin/pith serve workspace --open tour.pith.md $(ARGS)

test: page
	go test ./...
	@$(MAKE) --no-print-directory test-cuda test-arm64

test-cuda:
	@why=; \
	if [ -z '$(CUDA_TOOLKIT)' ]; then why="no CUDA headers were found (see docs/cuda.md)"; \
	elif [ -z '$(CUDA_RUN)' ] && ! nvidia-smi -L >/dev/null 2>&1; then why="there is no GPU, and CUDA_RUN names no emulator"; fi; \
	if [ -n "$$why" ]; then echo "SKIP the CUDA tests: $$why"; [ -z "$$PITH_TEST_STRICT" ]; \
	else $(CUDA_ENV) $(CUDA_RUN) go test -tags pith_cuda $(CUDA_PACKAGES); fi

# The Cortex-A72 has the base instruction set and no more. On arm64 itself, go test ./... has run these tests.
test-arm64:
	@if [ "$$(go env GOHOSTARCH)" = arm64 ]; then :; \
	elif ! command -v qemu-aarch64 >/dev/null; then \
		echo "SKIP the NEON tests: qemu-aarch64, from Debian's qemu-user, is not installed"; [ -z "$$PITH_TEST_STRICT" ]; \
	else $(ARM64) go test -vet=off -exec 'qemu-aarch64 -cpu cortex-a72' -run '$(ARM64_TESTS)' ./kernels/cpu; fi

# Bochs boots a whole PC, which takes minutes, so make test leaves this out. The second processor has no AVX-512.
BOCHS_TEST = GOOS=linux GOARCH=amd64 go test -count=1 -timeout 0 -v -exec '$(CURDIR)/kernels/cpu/testdata/bochs.sh' ./kernels/cpu
# By default only the groups of cases run that reach a wide kernel. WIDE_TESTS=WideSets runs the whole suite.
WIDE_TESTS ?= WideSetsInEveryTile|WideSetsConform/(int8|gradients)|WideSetsConform/fp32/^(conv|fused|relu6|pool|precondition|covariance|NaN)
test-wide:
	BOCHS_CPU=sapphire_rapids $(BOCHS_TEST) -run '$(WIDE_TESTS)' -sets avx512vnni,avx512,avxvnni,avx2,portable
	BOCHS_CPU=arrow_lake $(BOCHS_TEST) -run WideSetsInEveryTile -sets avxvnni,avx2,portable

# The linter's cache holds absolute paths, so one that two checkouts share reports false faults.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/build/lint-cache
lint:
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	golangci-lint run ./...
	$(WASM) go vet $(PAGE_PACKAGES)
	$(WASM) golangci-lint run $(PAGE_PACKAGES)
	$(ARM64) go vet ./kernels/cpu/internal/micro
	GOOS=windows GOARCH=amd64 go build $(SYSTEM_PACKAGES)
	cd kernels/cpu/asm && go vet ./... && golangci-lint run ./...
ifeq ($(CUDA_ENV),)
	@echo "SKIP linting the pith_cuda tag: no CUDA headers were found"; [ -z "$$PITH_TEST_STRICT" ]
else
	$(CUDA_ENV) go vet -tags pith_cuda $(CUDA_PACKAGES)
	$(CUDA_ENV) golangci-lint run --build-tags pith_cuda $(CUDA_PACKAGES)
endif
	ruff check .
	ruff format --check .
	mypy bench

install: all
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	rm -f "$(DESTDIR)$(PREFIX)/bin/pith-cuda"
	install -m 755 bin/pith $(if $(CUDA_ENV),bin/pith-cuda) "$(DESTDIR)$(PREFIX)/bin/"

dist: $(addprefix dist-,$(TARGETS))
	cd dist && $$(command -v sha256sum || echo shasum -a 256) pith-* >SHA256SUMS

# dist-SYSTEM-PROCESSOR makes one archive. Without cgo, the program needs no particular version of a C library.
# With -static after it, it needs none at all, and so cannot load Open MPI.
# A module that has no file for its licence states it in its README.
dist-%: FOR = CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) \
	$(if $(filter %-static,$*),GOFLAGS="$$(go env GOFLAGS) -tags=pith_static")
dist-%: page
	rm -rf dist/pith-$*.* build/pith-$*
	mkdir -p dist build/pith-$*/notebooks
	$(FOR) $(BUILD) -trimpath -o build/pith-$*/ ./backend/cmd/pith
	cp -R LICENSE README.md docs build/pith-$*/
	cp -R notebooks/labs build/pith-$*/notebooks/
	{ $(FOR) go list $(LIST_MODULES) ./backend/cmd/pith && $(WASM) go list $(LIST_MODULES) ./wasm; } >build/modules-$*
	{ echo "Go $$(go env GOROOT)"; echo "Fashion-MNIST backend/internal/data/fashionmini"; sort -u build/modules-$*; } | \
		while read -r name folder; do \
			printf '\n==== %s\n\n' "$$name"; \
			find "$$folder/" -maxdepth 1 -type f \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} + | \
				grep '' || cat "$$folder"/README*; \
		done | cat static/editor.LICENSES.txt - >build/pith-$*/LICENSES-OF-OTHERS.txt
	cd build && $(if $(filter windows-%,$*),zip -qr ../dist/pith-$*.zip,tar -czf ../dist/pith-$*.tar.gz) pith-$*
	rm -r build/pith-$* build/modules-$*

bench: all
	$(PYTHON) bench/side_by_side.py $(ARGS)

clean:
	rm -rf bin dist static/built/app.wasm static/built/wasm_exec.js
