package disk

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"
	"unique"

	"github.com/tailprof/tailprof/internal/store"
)

// The journal is the index as a file of changes. It tells the processes that
// share a directory of each other's files, and spares a start from opening every
// one. It is only a cache: if it is missing or damaged, a survey rebuilds it.
//
// After a header come records: the length of the folder's name, the entry's
// fields, that name and a checksum.
//
// The first release may share the file, so what it does not know is written as
// the removal of an entry that it does not have: a table of counts, and an entry's
// kind, in a record of its own just after the entry's.
const (
	journalMagic  = "tailprof index 1"
	headerSize    = len(journalMagic) + 8 // and a random number that each rewrite changes
	fieldsSize    = 48
	maxFolderName = 64
	maxRecordSize = 1 + fieldsSize + maxFolderName + crc32.Size
	maxEntrySize  = maxRecordSize + 1 + fieldsSize + len(rootFolder) + crc32.Size
	journalSlack  = 8 // records that it may hold beyond twice the entries
)

var le = binary.LittleEndian

// journal is one process's place in the file.
type journal struct {
	path    string
	header  [headerSize]byte
	offset  int64
	seen    fs.FileInfo // the file when it last ended at offset
	records int         // without those of kinds
}

// read applies to x what others have written since the last call, and reports
// whether the file was whole. Without the directory's lock, a write in progress
// can look like damage.
func (j *journal) read(x *index) (whole bool) {
	if j.isUnchanged() {
		return true
	}
	j.seen = nil
	f, err := openRegular(j.path, os.O_RDONLY)
	if err != nil {
		return false
	}
	defer f.Close()
	var header [headerSize]byte
	if _, err := io.ReadFull(f, header[:]); err != nil || string(header[:len(journalMagic)]) != journalMagic {
		return false
	}
	if header != j.header {
		j.header, j.offset, j.records = header, int64(headerSize), 0
		*x = newIndex(x.meter)
	}
	info, err := f.Stat()
	if err != nil || info.Size() <= j.offset {
		return err == nil && info.Size() == j.offset
	}

	var changes []entry
	r := bufio.NewReader(io.NewSectionReader(f, j.offset, info.Size()-j.offset))
	for j.offset < info.Size() && j.records < 3*maxEntries {
		record, _ := r.Peek(maxEntrySize) // a short read is a short record
		e, size := parseEntry(record)
		if size == 0 {
			break
		}
		_, _ = r.Discard(size) // they are in the buffer
		changes = append(changes, e)
		j.offset += int64(size)
		j.records++
	}
	x.apply(changes)
	return j.offset == info.Size()
}

// isUnchanged spares a save from opening the file, if nobody has written since the last.
func (j *journal) isUnchanged() bool {
	if j.seen == nil {
		return false
	}
	now, err := os.Lstat(j.path)
	return err == nil && os.SameFile(now, j.seen) && now.Size() == j.offset && now.ModTime().Equal(j.seen.ModTime())
}

// append adds changes to the file. It needs the directory's lock, and a read since taking it.
func (j *journal) append(changes []entry) error {
	var records []byte
	for _, e := range changes {
		records = appendEntry(records, e)
	}
	f, err := openRegular(j.path, os.O_WRONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteAt(records, j.offset); err != nil {
		return errors.Join(err, f.Truncate(j.offset))
	}
	j.offset += int64(len(records))
	j.records += len(changes)
	j.seen, _ = f.Stat() // nil after an error
	return nil
}

// rewrite replaces the file with one record for each entry. It needs the directory's lock.
func (j *journal) rewrite(entries []entry, write func(path string, data []byte) error) error {
	var header [headerSize]byte
	rand.Read(header[copy(header[:], journalMagic):])
	file := append(make([]byte, 0, headerSize+len(entries)*140), header[:]...)
	for _, e := range entries {
		file = appendEntry(file, e)
	}
	if err := write(j.path, file); err != nil {
		return err
	}
	j.header, j.offset, j.records, j.seen = header, int64(len(file)), len(entries), nil
	return nil
}

func appendEntry(b []byte, e entry) []byte {
	if e.is(isCounts) {
		if e.is(isGone) {
			e.flags |= isPartial // which no table is, and so tells a true removal
		}
		e.flags |= isGone
	}
	b = appendRecord(b, e)
	if e.kind == 0 || e.is(isGone) {
		return b
	}
	return appendRecord(b, entry{Position: store.Position{ID: e.kind}, folder: unique.Make(rootFolder), flags: isGone | isKind})
}

// parseEntry is the inverse of appendEntry. The size is 0 if b is damaged.
func parseEntry(b []byte) (entry, int) {
	e, size := parseRecord(b)
	if e.is(isCounts) && !e.is(isPartial) {
		e.flags &^= isGone
	}
	if next, nextSize := parseRecord(b[size:]); next.is(isKind) {
		e.kind, size = next.ID, size+nextSize
	}
	return e, size
}

func appendRecord(b []byte, e entry) []byte {
	start := len(b)
	b = append(b, byte(len(e.folder.Value())))
	for _, n := range [...]uint64{uint64(e.Start), e.ID, uint64(e.duration)} {
		b = le.AppendUint64(b, n)
	}
	for _, n := range [...]uint32{e.saved, e.size, e.twinSize, e.trace, e.instance} {
		b = le.AppendUint32(b, n)
	}
	b = append(le.AppendUint16(b, e.service), e.build, byte(e.flags))
	b = append(b, e.folder.Value()...)
	return le.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}

// parseRecord returns the first record of b and its size, which is 0 if it is damaged.
func parseRecord(b []byte) (entry, int) {
	if len(b) == 0 {
		return entry{}, 0
	}
	end := 1 + fieldsSize + int(b[0])
	if len(b) < end+crc32.Size || le.Uint32(b[end:]) != crc32.ChecksumIEEE(b[:end]) {
		return entry{}, 0
	}
	f, folder := b[1:], string(b[1+fieldsSize:end])
	if !isFolderName(folder) {
		return entry{}, 0
	}
	e := entry{
		folder: unique.Make(folder), duration: time.Duration(le.Uint64(f[16:])),
		saved: le.Uint32(f[24:]), size: le.Uint32(f[28:]), twinSize: le.Uint32(f[32:]), trace: le.Uint32(f[36:]), instance: le.Uint32(f[40:]),
		service: le.Uint16(f[44:]), build: f[46], flags: flags(f[47]),
	}
	e.Start, e.ID = int64(le.Uint64(f)), le.Uint64(f[8:])
	return e, end + crc32.Size
}
