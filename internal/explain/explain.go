// Package explain turns an observation into a report.
package explain
