package mpi

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pith/backend/internal/testenv"
	"pith/kernels"
)

var huge = flag.Bool("huge", false, "also exchange more than 2^31 values, which takes 2 GB of memory")

// parts are what the ranks do, each after the other.
var parts = map[string]func(*World) error{"merges": merges, "copies": copies, "overlap": overlap, "stream": stream, "huge": beyondInt32}

// TestMain makes the test binary a rank, which does the parts that it is given.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "rank" {
		os.Exit(m.Run())
	}
	w, err := Join()
	for _, part := range os.Args[2:] {
		if err == nil {
			err = parts[part](w)
		}
	}
	if err == nil {
		err = w.Leave()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println("done")
}

func launch(t *testing.T, ranks int, parts ...string) {
	out := testenv.Run(t, testenv.Mpirun(t), append([]string{"-np", strconv.Itoa(ranks), os.Args[0], "rank"}, parts...)...)
	if strings.Count(string(out), "done") != ranks {
		t.Errorf("got %q", out)
	}
}

// With five ranks, Open MPI takes other algorithms than with two.
func TestExchanges(t *testing.T) {
	launch(t, 2, "merges", "copies", "overlap", "stream")
	launch(t, 5, "merges", "copies", "stream")
}

func TestCountsBeyondInt32(t *testing.T) {
	if !*huge {
		t.Skip("needs the flag -huge")
	}
	launch(t, 2, "huge")
}

func filled[T any](n int, at func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = at(i)
	}
	return values
}

// merges has several exchanges under way at once, of which some take more than one piece.
func merges(w *World) error {
	w.Hurry()
	size, last := w.Size(), w.Size()-1
	for _, n := range []int{0, 1, 3, 70_001, pieceBytes/4 + 5} {
		own := func(i int) float32 { return float32(i%1000 - 7*w.Rank()) }
		sum, rooted := filled(n, own), filled(n, own)
		rough := filled(n, func(i int) float32 { return 1 / float32(i+3*w.Rank()+1) })
		w.AllReduce(sum)
		w.Reduce(rooted, last)
		w.AllReduce(rough)
		if err := w.AllGather(make([]byte, size)).Wait(); err != nil {
			return err
		}
		want := filled(n, func(i int) float32 { return float32(size*(i%1000) - 7*size*last/2) })
		if !slices.Equal(sum, want) || w.Rank() == last && !slices.Equal(rooted, want) {
			return fmt.Errorf("rank %d has wrong merges of %d values", w.Rank(), n)
		}
		first := slices.Clone(rough)
		if err := w.Broadcast(kernels.Cast[uint8](first), 0).Wait(); err != nil || !slices.Equal(first, rough) {
			return errors.Join(err, fmt.Errorf("rank %d rounded %d sums otherwise than rank 0", w.Rank(), n))
		}
	}
	return nil
}

// copies also tries a group that leaves ranks out, and turns the order round.
func copies(w *World) error {
	pair, err := w.Split([]int{w.Size() - 1, 0})
	if err != nil {
		return err
	} else if inside := w.Rank() == 0 || w.Rank() == w.Size()-1; inside != (pair != nil) || w.Rank() == 0 && pair.Rank() != 1 {
		return fmt.Errorf("rank %d has a wrong place in the pair", w.Rank())
	}
	for _, g := range []*Group{w.Group, pair} {
		for _, n := range []int{1, pieceBytes + 3} {
			if g == nil {
				continue
			}
			want := filled(n*g.Size(), func(i int) byte { return byte(i%251 + 1) })
			all, one := make([]byte, len(want)), make([]byte, n)
			copy(all[g.Rank()*n:][:n], want[g.Rank()*n:])
			copy(one, want[g.Rank()*n:])
			if err := errors.Join(g.AllGather(all).Wait(), g.Broadcast(one, 1).Wait()); err != nil {
				return err
			} else if !bytes.Equal(all, want) || !bytes.Equal(one, want[n:2*n]) {
				return fmt.Errorf("rank %d of %d has wrong copies of %d bytes", g.Rank(), g.Size(), n)
			}
		}
	}
	return nil
}

// overlap never waits for its exchange, which has to end all the same.
func overlap(w *World) error {
	e := w.AllReduce(make([]float32, pieceBytes)).(*exchange)
	for range 6000 {
		time.Sleep(10 * time.Millisecond)
		w.mu.Lock()
		ended := e.moved == e.length
		if w.mu.Unlock(); ended {
			return nil
		}
	}
	return errors.New("an exchange stood still while nobody waited for it")
}

func stream(w *World) error {
	s, long := &Stream{Group: w, Writer: 1}, strings.Repeat("pith", 10_000)
	for range 2 {
		if w.Rank() == 1 {
			fmt.Fprint(s, "a")
			fmt.Fprint(s, "")
			fmt.Fprint(s, long)
			if err := s.Close(); err != nil {
				return err
			}
		} else if got, err := io.ReadAll(s); err != nil || string(got) != "a"+long {
			return errors.Join(err, fmt.Errorf("rank %d read %d bytes", w.Rank(), len(got)))
		}
	}
	return nil
}

// beyondInt32 broadcasts, which is cut into pieces as every exchange is, and takes the least memory.
func beyondInt32(w *World) error {
	values := make([]byte, int64(1)<<31+3)
	values[len(values)-1] = byte(w.Rank() + 1)
	if err := w.Broadcast(values, 0).Wait(); err != nil || values[len(values)-1] != 1 {
		return errors.Join(err, fmt.Errorf("the last byte is %v", values[len(values)-1]))
	}
	return nil
}

func TestLaunched(t *testing.T) {
	const step = "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 "
	for environment, want := range map[string]string{
		"":                              "0 of 1",
		"SLURM_NTASKS=4 SLURM_PROCID=0": "0 of 1", // a batch script
		step + "SLURM_PTY_PORT=1":       "0 of 1",
		"PMI_SIZE=1 PMI_RANK=0":         "0 of 1",
		step + "PMIX_RANK=3":            "3 of 4",
		step + "PMI_FD=7 PMI_SIZE=4":    "3 of 4",
		step:                            "3 of 4: srun gave",
		"PMI_SIZE=2 PMI_RANK=1":         "1 of 2: another MPI",
		step + "PMI_SIZE=8 PMI_RANK=1 MPI_LOCALNRANKS=2":       "1 of 8: another MPI",
		step + "OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_RANK=5": "5 of 8",
	} {
		t.Run(environment, func(t *testing.T) {
			for pair := range strings.FieldsSeq(environment) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			l := Launched()
			if got := fmt.Sprintf("%d of %d: %v", l.Rank, l.Size, l.Fault); !strings.HasPrefix(got, want) || (l.Fault != nil) != strings.Contains(want, ":") {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
