package format

// Beside returns the files that one file of data takes its labels, its class names or its pictures from, by paths that
// start as its own does. A folder or an archive has none, and neither has a file that is not data.
func (d Disk) Beside(name string) (names []string) {
	if _, info, err := d.Stat(name); err != nil || info.IsDir() || isArchive(name) {
		return nil
	}
	d.found = func(name string) { names = append(names, name) }
	if _, err := d.Open(name); err != nil {
		return nil
	}
	return names
}
