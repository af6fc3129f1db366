package runner

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"pith/kernels"
)

// crew keeps the ranks of one job in step. A nil crew stands for a single device, which agrees with itself.
//
// Ranks differ in their clocks, their contexts and their luck. Whatever depends on those is put to a vote, in which each
// rank sees all the ballots, and every vote has the same form. So a rank that fails needs to know nothing of where the
// others are: it returns from the job and casts one last ballot, which meets whichever vote they come to next. For
// that to hold, a vote stands between anything that can fail and any other kind of exchange.
type crew struct {
	group kernels.Group
	// asked is the caller's context. The job has another, which stop ends, on all ranks at the same vote.
	asked context.Context
	stop  context.CancelFunc
	// elapsed is the time since began on rank 0, as of the last vote.
	began   time.Time
	elapsed time.Duration
	// failure ends the job. There are no more votes after it.
	failure error
}

// ballot is what a rank brings to a vote.
type ballot struct {
	Number  int64
	Elapsed time.Duration
	Stop    bool
	// Message is the length of the rank's error, if it has Failed.
	Failed, OutOfMemory bool
	Message             int64
}

// vote returns each rank's number, or an error if any rank brought one.
func (c *crew) vote(number int64, err error) (numbers []int64, _ error) {
	if c == nil {
		return []int64{number}, err
	} else if c.failure != nil {
		return nil, c.failure
	}
	own := ballot{Number: number, Elapsed: time.Since(c.began), Stop: c.asked.Err() != nil}
	if err != nil {
		own.Failed, own.OutOfMemory, own.Message = true, errors.Is(err, kernels.ErrOutOfMemory), int64(len(err.Error()))
	}
	ballots, size := make([]ballot, c.group.Size()), binary.Size(own)
	box := make([]byte, size*len(ballots))
	_, _ = binary.Encode(box[c.group.Rank()*size:], binary.LittleEndian, own) // it has room
	if err := c.lose(c.group.AllGather(box).Wait()); err != nil {
		return nil, err
	}
	_, _ = binary.Decode(box, binary.LittleEndian, ballots) // it has them all
	if rank := slices.IndexFunc(ballots, func(b ballot) bool { return b.Failed }); rank >= 0 {
		return nil, c.fail(rank, ballots[rank], err)
	}
	for _, b := range ballots {
		if numbers = append(numbers, b.Number); b.Stop {
			c.stop()
		}
	}
	c.elapsed = ballots[0].Elapsed
	return numbers, nil
}

// meet is a vote on nothing but whether to go on.
func (c *crew) meet(err error) error {
	_, err = c.vote(0, err)
	return err
}

// fail hears out the first rank that failed, and ends the job. A rank that has an error of its own keeps that.
func (c *crew) fail(rank int, b ballot, own error) error {
	message := make([]byte, b.Message+1)
	if rank == c.group.Rank() {
		copy(message, own.Error())
	}
	if err := c.lose(c.group.Broadcast(message, rank).Wait()); err != nil {
		return err
	}
	if c.failure = own; own == nil {
		c.failure = hearsay{fmt.Sprintf("rank %d: %s", rank, message[:b.Message]), b.OutOfMemory}
	}
	c.stop()
	return c.failure
}

// hearsay is another rank's error.
type hearsay struct {
	message     string
	outOfMemory bool
}

func (h hearsay) Error() string        { return h.message }
func (h hearsay) Is(target error) bool { return h.outOfMemory && target == kernels.ErrOutOfMemory }

// lose ends the job for an error, if there is one, that came amid exchanges, where no vote can reach the others.
func (c *crew) lose(err error) error {
	if c == nil || err == nil {
		return err
	}
	c.failure = fmt.Errorf("%w: %w", ErrRanksLost, err)
	c.stop()
	return c.failure
}

// ranks returns the group, or nil.
func (c *crew) ranks() kernels.Group {
	if c == nil {
		return nil
	}
	return c.group
}

// now returns a time that is the same on every rank.
func (c *crew) now() time.Time {
	if c == nil {
		return time.Now()
	}
	return time.Time{}.Add(c.elapsed)
}

// least returns the lowest of the ranks' numbers.
func (c *crew) least(n int) (int, error) {
	all, err := c.vote(int64(n), nil)
	if err != nil {
		return 0, err
	}
	return int(slices.Min(all)), nil
}

// total returns the sum of the ranks' numbers.
func (c *crew) total(n int, err error) (sum int, _ error) {
	all, err := c.vote(int64(n), err)
	for _, n := range all {
		sum += int(n)
	}
	return sum, err
}
