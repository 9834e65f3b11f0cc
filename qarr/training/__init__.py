"""One trainer, for pretraining, few-shot cells and fine-tuning."""
