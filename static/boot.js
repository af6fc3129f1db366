// Starts the page's Go program. This stands in for go-app's own loader, which would install a service worker that
// goes on serving an old build.

// go-app reads its settings through this function. Pith's are on the html element.
window.goappGetenv = () => "";

(async () => {
  try {
    const go = new Go();
    const program = fetch(`${document.documentElement.dataset.base}/static/built/app.wasm`);
    const { instance } = await WebAssembly.instantiateStreaming(program, go.importObject);
    await go.run(instance);
    throw new Error("it stopped unexpectedly");
  } catch (error) {
    const notice = document.createElement("p");
    notice.className = "loading";
    notice.textContent = `The page cannot go on: ${error.message}. Reload it. Runs continue on the server.`;
    document.body.replaceChildren(notice);
  }
})();
