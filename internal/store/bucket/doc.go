// Package bucket keeps a fleet's requests, periods and counts in S3-compatible storage.
//
// # Keys
//
// Times that order a listing are complemented, so that the newest comes first.
//
//	requests/<id>.pb.gz                                        the same file as on disk
//	by-time/<start>_<id>_<label>                               empty; the label is the summary
//	by-trace/<trace id>_<id>_<label>                           empty
//	periods/<end>_<start>_<instance>_<service>_<build>.pb.gz   the last three are digests
//	counts/<opened>_<id>.json                                  replaced while it grows
//
// # What is assumed of the server
//
// The names in brackets are the parts of Amazon's reference that say so.
//
//   - Keys are listed in ascending order, from start-after, at most 1,000 at a time.
//     A page may be short and not the last (ListObjectsV2).
//   - An object appears whole or not at all, and the last write wins (PutObject). Keys
//     follow from the content, so a repeated upload needs no condition.
//   - With Object Lock, an upload needs Content-MD5 or another checksum (PutObject).
//   - A missing object is a 404, given s3:ListBucket (GetObject).
//   - A 500 or a 503 is to be retried, more slowly. So is every error that an operator
//     can mend, which is all but EntityTooLarge and KeyTooLongError.
//   - A key may have 1,024 bytes. Each segment stays under 255, as SeaweedFS needs.
package bucket
