package generation

import "encoding/binary"

// The trace format of Go 1.26 and 1.27, as internal/trace/tracev2 defines it.
const header = "go 1.26 trace\x00\x00\x00"

// The first byte of a batch, of a table, or of an event.
const (
	evBatch            = 1
	evStacks           = 2
	evStack            = 3
	evStrings          = 4
	evString           = 5
	evCPUSamples       = 6
	evCPUSample        = 7
	evFrequency        = 8
	evGoCreate         = 14
	evGoCreateSyscall  = 15
	evGoStart          = 16
	evGoDestroy        = 17
	evGoDestroySyscall = 18
	evGoStop           = 19
	evGoBlock          = 20
	evGoUnblock        = 21
	evSyscallBegin     = 22
	evSyscallEnd       = 23
	evSyscallBlocked   = 24
	evGoStatus         = 25
	evSTWBegin         = 26
	evSTWEnd           = 27
	evGCBegin          = 29
	evAssistActive     = 34
	evAssistBegin      = 35
	evAssistEnd        = 36
	evUserLog          = 44
	evGoSwitch         = 45
	evGoSwitchDestroy  = 46
	evGoCreateBlocked  = 47
	evGoStatusStack    = 48
	evExperimentBatch  = 49
	evSync             = 50
	evClockSnapshot    = 51
	evEndOfGeneration  = 52
)

// numbers is how many numbers follow each kind of event, the first of which is
// the time since the event before. It is 0 for an unknown kind.
var numbers = [256]uint8{
	9: 3, 10: 3, 11: 1, 12: 4, 13: 3, // processors
	evGoCreate: 4, evGoCreateSyscall: 2, evGoStart: 3, evGoDestroy: 1, evGoDestroySyscall: 1, evGoStop: 3, evGoBlock: 3,
	evGoUnblock: 4, evSyscallBegin: 3, evSyscallEnd: 1, evSyscallBlocked: 1, evGoStatus: 4,
	evSTWBegin: 3, evSTWEnd: 1, 28: 2, evGCBegin: 3, 30: 2, 31: 2, 32: 2, 33: 3, // the collector
	evAssistActive: 2, evAssistBegin: 2, evAssistEnd: 1, 37: 2, 38: 2,
	39: 2, 40: 5, 41: 3, 42: 4, 43: 4, evUserLog: 5, // annotations
	evGoSwitch: 3, evGoSwitchDestroy: 3, evGoCreateBlocked: 4, evGoStatusStack: 5,
	128: 4, 129: 4, 130: 2, 131: 3, 132: 3, 133: 2, 134: 3, 135: 3, 136: 2, // GODEBUG=traceallocfree=1
}

// cursor reads numbers. After a broken one it is bad, empty, and reads zeros.
type cursor struct {
	data []byte
	bad  bool
}

func (c *cursor) fail() { c.data, c.bad = nil, true }

func (c *cursor) number() uint64 {
	if len(c.data) > 0 && c.data[0] < 0x80 {
		value := uint64(c.data[0])
		c.data = c.data[1:]
		return value
	}
	value, n := binary.Uvarint(c.data)
	if n <= 0 {
		c.fail()
		return 0
	}
	c.data = c.data[n:]
	return value
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.fail()
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) expect(kind byte) {
	if b := c.take(1); len(b) == 0 || b[0] != kind {
		c.fail()
	}
}
