package main

import (
	"fmt"
	"log"
	"reflect"
	"slices"
	"strconv"
)

// general lists the integer registers that a kernel may use. The linker owns R16 and R17, and Apple and Windows R18.
// Go's assembler takes R27, and Go keeps the goroutine, the frame and the return address in R28 to R30.
var general = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26}

// vectors lists the vector registers. The low sixteen go last, since some instructions can name no others.
var vectors = []int{31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0}

// A register is virtual: it holds a real one from the first instruction that mentions it until the last.
type register struct {
	vector      bool
	choices     []int
	first, last int
	number      int
}

// Format prints an integer register's name for %v, and any register's number for %d.
func (r *register) Format(f fmt.State, verb rune) {
	if verb != 'd' {
		fmt.Fprint(f, "R")
	}
	fmt.Fprint(f, strconv.Itoa(r.number))
}

// An instruction is a line of assembly, to be formatted when its registers are known.
type instruction struct {
	format   string
	operands []any
	// word is the encoding, less the registers, of one that Go's assembler is not asked to understand.
	word uint32
}

// A routine is a kernel being written.
type routine struct {
	parameter reflect.Type
	frame     int
	// The prologue fills registers with the constants.
	prologue, body []instruction
	constants      map[uint32]vector
	labels         int
}

var current *routine

func emit(format string, operands ...any) {
	current.body = append(current.body, instruction{format: format, operands: operands})
}

// assemble returns the routine's lines.
func (r *routine) assemble(name string) (lines []string) {
	code := slices.Concat(r.prologue, r.body)
	if !allocate(lifetimes(code)) {
		log.Fatalf("%s needs more registers than there are", name)
	}
	for _, in := range code {
		line := fmt.Sprintf(in.format, in.operands...)
		if in.word != 0 {
			for i, operand := range in.operands {
				in.word |= uint32(operand.(*register).number) << []int{0, 5, 16}[i]
			}
			line = fmt.Sprintf("WORD $0x%08x // %s", in.word, line)
		}
		if in.format != labelFormat {
			line = "\t" + line
		}
		lines = append(lines, line)
	}
	return lines
}

// lifetimes returns the registers in order of birth. One that a loop takes from outside lives until the loop ends.
func lifetimes(code []instruction) (all []*register) {
	seen, marks := map[*register]bool{}, map[label]int{}
	for i, in := range code {
		for _, operand := range in.operands {
			switch operand := operand.(type) {
			case *register:
				if !seen[operand] {
					seen[operand], operand.first, all = true, i, append(all, operand)
				}
				operand.last = i
			case label:
				if in.format == labelFormat {
					marks[operand] = i
				} else if top, backwards := marks[operand]; backwards {
					for _, r := range all {
						if r.first < top && top < r.last {
							r.last = i
						}
					}
				}
			}
		}
	}
	return all
}

// allocate gives each register the first real one that is free. An instruction may write one that it is the last to read.
func allocate(all []*register) bool {
	holders := map[bool]map[int]*register{false: {}, true: {}}
	for _, r := range all {
		held := holders[r.vector]
		i := slices.IndexFunc(r.choices, func(n int) bool { return held[n] == nil || held[n].last <= r.first && held[n].first < r.first })
		if i < 0 {
			return false
		}
		r.number, held[r.choices[i]] = r.choices[i], r
	}
	return true
}
