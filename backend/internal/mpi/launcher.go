package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
)

// Launch is what the environment says of the launcher that started this process.
type Launch struct {
	// Size is 1 if there is no launcher.
	Rank, Size int
	// BoundByDefault says that mpirun, and not its user or a scheduler, chose the cores that this process may use.
	BoundByDefault bool
	// Fault, if set, is why the processes cannot reach each other. Each would run alone.
	Fault error
}

// Launched reads the environment. It loads nothing.
func Launched() Launch {
	has := func(name string) bool { return os.Getenv(name) != "" }
	read := func(rank, size string) Launch {
		r, _ := strconv.Atoi(os.Getenv(rank))
		s, _ := strconv.Atoi(os.Getenv(size))
		return Launch{Rank: r, Size: max(s, r+1)}
	}
	foreign := errors.New("another MPI's launcher started these processes, such as MPICH's or Intel's, but Pith works with Open MPI; " +
		"use its mpirun, which Debian also calls mpirun.openmpi")
	l := Launch{Size: 1}
	switch { // An mpirun inside a Slurm job has Slurm's variables as well.
	case has("OMPI_COMM_WORLD_SIZE"):
		l = read("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")
		l.BoundByDefault = !has("OMPI_MCA_hwloc_base_binding_policy") && !has("OMPI_MCA_hwloc_base_cpu_list") && !has("OMPI_MCA_orte_rankfile")
	case has("PMI_SIZE") && (has("MPI_LOCALNRANKS") || !has("SLURM_STEP_NUM_TASKS")):
		l = read("PMI_RANK", "PMI_SIZE")
		l.Fault = foreign
	case has("MV2_COMM_WORLD_SIZE"):
		l = read("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE")
		l.Fault = foreign
	case has("SLURM_STEP_NUM_TASKS") && !has("SLURM_PTY_PORT"): // The shell of srun --pty is alone.
		if l = read("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"); !has("PMIX_RANK") && !has("PMI_FD") {
			l.Fault = errors.New("srun gave its tasks no way to find each other; use srun --mpi=pmix, or mpirun inside the job")
		}
	}
	if l.Size == 1 {
		return Launch{Size: 1}
	}
	return l
}

// Program is some ranks that run one command line on one host.
type Program struct {
	// Host must be a plain name or address.
	Host  string
	Ranks int
	Args  []string
}

// Mpirun returns a command that starts the programs as one job, with ranks in their order, and bound to no cores. The
// variables go with them, if they are set.
func Mpirun(programs []Program, variables ...string) (*exec.Cmd, error) {
	mpirun, err := FindMpirun()
	if _, loading := load(); err != nil || loading != nil {
		return nil, fmt.Errorf("%w; %s", cmp.Or(loading, err), Remedy)
	}
	args := []string{"--oversubscribe", "--bind-to", "none"}
	for i, p := range programs {
		if i > 0 {
			args = append(args, ":")
		}
		for _, name := range variables {
			if os.Getenv(name) != "" {
				args = append(args, "-x", name)
			}
		}
		count := strconv.Itoa(p.Ranks)
		args = append(append(args, "-np", count, "--host", p.Host+":"+count, "--wdir", "/"), p.Args...)
	}
	command := exec.Command(mpirun, args...)
	Detach(command)
	return command, nil
}

// FindMpirun returns the path of the launcher. Debian gives the plain name to one MPI of those that are installed.
func FindMpirun() (string, error) {
	path, err := exec.LookPath("mpirun")
	if err != nil {
		return "", errors.New("there is no mpirun on PATH")
	}
	if own, err := exec.LookPath(path + ".openmpi"); err == nil {
		return own, nil
	}
	return path, nil
}
