// Ignoring, accepting and recording a visit from a page, and undoing that.
const dialog = document.getElementById("mark"), toast = document.getElementById("toast");

// Returns the mark, or throws the reason in words.
async function changeMark(method, id, body) {
  let response;
  try {
    const content = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    response = await ask(id ? `api/v1/marks/${id}` : "api/v1/marks", { method, ...content });
  } catch {
    throw new Error("grangerd did not answer. Look at the marks before you try again.");
  }
  const answer = await response.json().catch(() => ({ error: `grangerd answered with status ${response.status}.` }));
  if (!response.ok) throw new Error(answer.error);
  for (const plot of all("series-plot")) plot.loadedAt = NaN;
  refresh();
  return answer.mark;
}

function tell(words, undoable) {
  const undo = toast.querySelector("[data-undo]");
  Object.assign(undo, { hidden: !undoable }).dataset.undo = undoable?.id ?? "";
  toast.hidden = false;
  toast.querySelector("span").textContent = words;
}

function openDialog({ act, match }) {
  const form = dialog.querySelector("form");
  form.reset();
  for (const part of all("[data-for]", form)) part.hidden = part.disabled = part.dataset.for !== act;
  form.elements.action.value = act;
  form.elements.match.value = match ?? "";
  form.elements.author.value = localStorage.getItem("grangerd-author") ?? "";
  form.querySelector("[role=alert]").hidden = true;
  dialog.showModal();
}

async function submitMark(event) {
  event.preventDefault();
  const form = event.target, problem = form.querySelector("[role=alert]"), save = form.querySelector(".primary");
  const given = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  save.disabled = true;
  try {
    const mark = await changeMark("POST", null, given);
    localStorage.setItem("grangerd-author", given.author ?? "");
    dialog.close();
    tell(`${mark.match}: ${markText(mark)}.`, mark);
  } catch (error) {
    Object.assign(problem, { hidden: false, textContent: error.message });
  }
  save.disabled = false;
}

async function pressed({ target }) {
  const button = target.closest?.("button"), data = button?.dataset ?? {};
  try {
    if (data.act) openDialog(data);
    else if ("close" in data) dialog.contains(button) ? dialog.close() : (toast.hidden = true);
    else if (data.end) tell(`${(await changeMark("PATCH", data.end, {})).match} is watched again.`);
    else if (data.undo && (toast.contains(button) || confirm("Remove this mark, with its note?"))) {
      const mark = await changeMark("DELETE", data.undo);
      tell(`Undone: ${mark.match}, ${markText(mark)}.`);
    }
  } catch (error) {
    tell(error.message);
  }
}

if (dialog) {
  dialog.addEventListener("submit", submitMark);
  addEventListener("click", pressed);
}
