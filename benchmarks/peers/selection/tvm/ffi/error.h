// FlashInfer's cluster kernel includes TVM's header of this name, and needs nothing from it on a GPU that has
// clusters.
