for (const player of document.querySelectorAll(".player")) {
  const frames = player.querySelectorAll("img");
  const button = player.querySelector("button"), slider = player.querySelector("input");
  let timer = null;
  const show = () => frames.forEach((frame, step) => { frame.hidden = step !== slider.valueAsNumber; });
  const advance = () => { slider.value = (slider.valueAsNumber + 1) % frames.length; show(); };
  const setPlaying = (plays) => {
    clearInterval(timer);
    timer = plays ? setInterval(advance, frames.length < 15 ? 900 : 350) : null;
    button.textContent = plays ? "Pause" : "Play";
  };
  button.addEventListener("click", () => setPlaying(timer === null));
  slider.addEventListener("input", () => { setPlaying(false); show(); });
  setPlaying(!matchMedia("(prefers-reduced-motion: reduce)").matches);
}
