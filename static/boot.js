// Starts the page's Go program. This stands in for go-app's own loader, which would install a service worker that
// goes on serving an old build. It is the page's first script, so the program compiles while the rest arrives.

// go-app reads its settings through this function. Pith's are on the html element.
window.goappGetenv = () => "";

(async () => {
  try {
    const program = WebAssembly.compileStreaming(fetch(new URL("built/app.wasm", document.currentScript.src)));
    program.catch(() => {}); // It is reported below, once there is a body to say so in.
    await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
    const go = new Go();
    await go.run(await WebAssembly.instantiate(await program, go.importObject));
    throw new Error("it stopped unexpectedly");
  } catch (error) {
    const notice = document.createElement("p");
    notice.className = "loading";
    notice.textContent = `The page cannot go on: ${error.message}. Reload it. Runs continue on the server.`;
    document.body.replaceChildren(notice);
  }
})();
