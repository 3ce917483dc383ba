from ..plots.charts import plot_gap, plot_scaling, plot_sweep

__all__ = ["plot_gap", "plot_scaling", "plot_sweep"]
