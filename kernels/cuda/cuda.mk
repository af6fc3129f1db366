# Sets CUDA_ENV to the prefix that lets a go command build with the pith_cuda tag, or to nothing where
# find-headers.sh finds no toolkit:
#
#	$(CUDA_ENV) go build -tags pith_cuda ./backend/cmd/pith-cuda

cuda_folder := $(dir $(lastword $(MAKEFILE_LIST)))
# $(shell) does not see the variables of make's own command line before GNU make 4.4.
cuda_find := CUDA_HOME="$(CUDA_HOME)" CUDA_PATH="$(CUDA_PATH)" sh "$(cuda_folder)find-headers.sh"

CUDA_TOOLKIT := $(shell $(cuda_find))
CUDA_ENV :=
ifneq ($(CUDA_TOOLKIT),)
CUDA_ENV := CGO_ENABLED=1 \
	CGO_CFLAGS="-O2 -g -Wno-deprecated-declarations '-I$(abspath $(cuda_folder)include)' '-I$(CUDA_TOOLKIT)/include'" \
	CGO_LDFLAGS="-O2 -g '-L$(shell $(cuda_find) --link)'"
endif
