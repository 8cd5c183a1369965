// Draws each plot from the JSON beside it, one at a time so that the findings show at once.
(async () => {
  const config = {
    responsive: true,
    typesetMath: false,
    displaylogo: false,
    // Named outright, as the default bar has a button that uploads the plot.
    modeBarButtons: [["resetScale2d", "toImage"]],
  };
  for (const plot of document.querySelectorAll(".plot")) {
    await new Promise((resume) => setTimeout(resume));
    const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
    await Plotly.newPlot(plot, data, layout, config);
  }
  document.body.classList.add("drawn");
})();
