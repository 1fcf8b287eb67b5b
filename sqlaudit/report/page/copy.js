for (const code of document.querySelectorAll(".sqlaudit .code pre")) {
  const button = document.createElement("button");
  button.textContent = "Copy";
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // the browser keeps its clipboard from this page
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  code.after(button);
}
