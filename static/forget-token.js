// The token is in a cookie by now. Taking it out of the address keeps it out of bookmarks and off projectors.
{
  const address = new URL(location.href);
  if (address.searchParams.has("token")) {
    address.searchParams.delete("token");
    history.replaceState(null, "", address);
  }
}
