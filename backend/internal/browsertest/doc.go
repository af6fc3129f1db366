// Package browsertest holds only tests. They build the page and the real pith, start pith serve on loopback in an
// empty folder, and use it through Chromium as a person would.
//
// If PITH_TEST_SCREENSHOTS names a folder, they leave pictures of the page there, in light and in dark.
package browsertest
